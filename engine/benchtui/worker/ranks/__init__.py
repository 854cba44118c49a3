"""A data-parallel case: one process for each rank, which the parent sees as one worker.

Each rank is an ordinary worker. The launcher hands every order to all of them and merges their
reports, so an idle rank sleeps on its pipe. Tensors travel only through the framework.
"""
