"""What a bundle runs on: its source, its image and its set-up, prepared once, and sandboxes made from that."""
