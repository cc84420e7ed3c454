"""The rules of the cashier, one package for each subject. docs/explanation/architecture.md lists the layers."""
