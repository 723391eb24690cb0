"""Every instruction that the RTL runs, as text; and the waveform of one source line."""
