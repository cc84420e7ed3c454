"""The fault drill: real processes, seeded traffic and faults, and a judge. See docs/drill.md."""
