"""Where frames come from: cameras, videos, image files and a simulated microscope."""
