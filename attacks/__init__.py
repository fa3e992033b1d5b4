"""What dishonest parties try: extraction and false claims."""
