"""What can be seen in one frame: its quality, nuclei, patches and texture."""
