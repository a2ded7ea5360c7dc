"""The only code that talks to AWS, and the readers of its replies."""
