"""The five kinds of passage. A change to any of them stops stored runs from resuming."""
