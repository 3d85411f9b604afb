# The same Neo4j and GDS series as the managed database, for those who prefer Docker:
#
#   export NEO4J_URI=bolt://127.0.0.1:7687 NEO4J_USERNAME=neo4j NEO4J_PASSWORD=<8 or more characters>
#   docker compose up --detach --wait
#
# The image fetches the GDS 2.13 plugin when it starts.
services:
  neo4j:
    image: neo4j:5.26
    restart: unless-stopped
    ports:
      - "127.0.0.1:7474:7474"
      - "127.0.0.1:7687:7687"
    volumes:
      - data:/data
    environment:
      NEO4J_AUTH: "neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to 8 or more characters}"
      NEO4J_PLUGINS: '["graph-data-science"]'
      NEO4J_dbms_security_procedures_unrestricted: "gds.*"
      NEO4J_server_memory_heap_max__size: "${HETEROMED_HEAP:-4g}"
      NEO4J_server_memory_pagecache_size: "${HETEROMED_PAGE_CACHE:-2g}"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_db_tx__log_rotation_retention__policy: keep_none
      NEO4J_internal_dbms_cypher__ip__blocklist: "0.0.0.0/0,::/0"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_browser_remote__content__hostname__whitelist: 127.0.0.1
      NEO4J_dbms_security_http__static__content__security__policy__header: >-
        default-src 'self'; script-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline';
        font-src 'self' data:; base-uri 'none'; object-src 'none'; frame-ancestors 'none';
        connect-src 'self' ws://127.0.0.1:7687 http://127.0.0.1:7687 ws://localhost:7687 http://localhost:7687
    healthcheck:
      test: ["CMD-SHELL", "wget -q --spider http://127.0.0.1:7474"]
      interval: 5s
      retries: 60

volumes:
  data:
