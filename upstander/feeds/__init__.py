"""Reading posts from files and topics, as platforms, crawlers and spreadsheets write them."""
