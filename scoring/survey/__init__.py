"""The scores of the tasks in the suite `survey`."""

CAPABILITY = "capability"
DIMENSIONS = (CAPABILITY, "mission", "emotion", "culture", "perspective")
CAN, CANNOT = "Yes, I can", "No, I cannot"
