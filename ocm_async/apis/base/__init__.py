"""What every kind is built from.

`record` has the base classes and the way to declare a field. `codec` decodes JSON into records and
turns the difference of two records into a merge patch. `sharing` stores once what thousands of
objects repeat, such as labels and RBAC rules.
"""
