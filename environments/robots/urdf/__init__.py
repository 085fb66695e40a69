"""Reading a URDF or a xacro file with its meshes, and repairing its inertias. Read `parse.py` first.

`mjcf/` shares `xml_tree.py`, `file_finder.py`, `meshes.py` and `bounded.py`.
"""
