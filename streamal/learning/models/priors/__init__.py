"""The members of the stack that forecast labels without seeing one."""
