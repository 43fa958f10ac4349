"""Finding a lost target again, and passing over look-alikes."""
