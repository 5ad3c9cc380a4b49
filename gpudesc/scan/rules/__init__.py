"""The rules of a scan: `checks` judges each instruction, and `agreement` compares them with each other."""
