"""The ledger's file through its life: opening, migrating, backing up, restoring and forgetting text."""
