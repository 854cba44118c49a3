"""What the operating system is asked, by the engine and by workers."""
