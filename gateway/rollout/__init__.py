"""The gate that an action passes to gain autonomy, and the reports that show how it is doing."""
