"""Fitted learners, one class for each kind. Each scores rows, explains its scores, and is stored and exported.

A library is imported only when a learner of its kind is loaded, and loading runs no code from the stored bytes.
"""
