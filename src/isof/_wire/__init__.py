"""The wire format and the register map, defined once.

libisof's header is generated from these modules while the package is built, so they import
nothing but the standard library.
"""
