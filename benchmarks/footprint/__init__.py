"""The memory, CPU, AWS calls and reaction times of a real scaler process, on a large cluster."""
