"""What each channel should read: fitted with libraries, evaluated from flat arrays."""
