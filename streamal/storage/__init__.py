"""The log, with its two back ends, and the ledger."""
