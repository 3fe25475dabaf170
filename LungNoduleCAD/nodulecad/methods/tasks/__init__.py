"""What a method can be for, how it is scored at that, and the slot of the pipeline that it fills."""
