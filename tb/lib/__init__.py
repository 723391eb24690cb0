"""What the testbenches share: drivers, monitors, scoreboards, memories and coverage."""
