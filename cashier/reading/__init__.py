"""Reads what people type and upload. Each reader returns a plain value, or raises Refused naming the cause."""
