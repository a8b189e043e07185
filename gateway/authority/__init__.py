"""The kernel: every rule and state change that can let something run. docs/kernel.md is its guide."""
