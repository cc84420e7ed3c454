"""The rules of the cashier, one module or small package per subject.

The modules at this level, by what they serve:

- money that every flow shares: money, ledger, books, operations, movements, references, corrections
- what staff decide or stop: reviews, proposals, alarms, pauses (enforced), switches (worked by name)
- people: credentials, enrolment, recovery, staff (permissions), team, verifications
- outside systems: providers, webhooks, servers, mail
- the database: database, queries, bulk, locks, audit, key_rotation
- set-up: settings (the environment), safeguards, policy (what staff set), first_run
- the processes: startup, command_line, discovery, wake, heartbeats, stopping, logs
"""
