"""The model that all instruction families share: fields and their roles, forms, drafts, effects and the judge."""
