"""What the formats share: finding tables, placing rows in stays, and reading results and conditions."""
