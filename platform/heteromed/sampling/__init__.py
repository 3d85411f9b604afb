"""From the graph to arrays: links, vocabularies and metapath walks."""
