# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The lab's commands, one module each, listed in cli.COMMANDS.

A module's docstring is its help, and its first line the summary. It has two functions:
`add_arguments(parser)`, and `main(arguments)`, which returns the exit status.
"""
