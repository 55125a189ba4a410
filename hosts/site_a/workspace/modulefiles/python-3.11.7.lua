help([[
Python 3.11.7 with numpy, scipy, pandas and h5py.
]])

whatis("Name: python")
whatis("Version: 3.11.7")
whatis("Description: Python with the scientific stack")

prepend_path("PATH", "/opt/sw/python/3.11.7-r6bmy2c/bin")
