"""The suite `survey`: five tasks on what an agent knows about itself and its knowledge."""
