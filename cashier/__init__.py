"""The rules of the cashier, one package for each subject. docs/architecture.md lists the layers."""
