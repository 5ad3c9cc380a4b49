"""Reads text as people paste it from logs, chats, patches and debugger sessions.

`lines` is the front end that every reader shares. `code` finds code in its lines, and `byte_finder` finds bytes.
"""
