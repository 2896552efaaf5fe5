"""What the pytest plugin's fixtures give. Imported only by a test that uses one."""
