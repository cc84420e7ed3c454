"""Where a customer may be paid: added by them, checked against their verified name, and reviewed by staff."""
