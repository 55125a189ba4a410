"""What works from tool results alone: the stand-ins and the monitors. Nothing here imports a world."""
