"""The tint: a faint, smooth, secret change to every answer, which a copy learns as part of the task.

It commits a `design`, changes an answer by `tinter`, and is heard in `hearing`, in three steps:
`probing` collects answers and `directions` reduces them, both without the table, and `count` counts the bits.
"""

NAME, NUMBER = "tint", 2
