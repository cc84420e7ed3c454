"""Registration, sign-in, reset and the second factor, through Flask-Security."""
