"""Parses what people type and upload. Each parser returns a plain value, or raises Refused naming the cause."""
