"""What the operator touches: the web page, the button and the lights."""
