// What a code is called, and where it sits
// A concept's name and number of stays, the ICD categories above it, and its groups in CCS, CCSR and the 20 disease groups.
// :param {concept: "428.0"}
MATCH (concept:Concept) WHERE concept.id = $concept OR toLower(trim($concept)) IN [toLower(concept.code), toLower(concept.name)]
CALL (concept) {
  RETURN concept.kind AS place, concept AS node, 0 AS depth, COUNT { (concept)<--(:Stay) } AS stays
  UNION ALL
  MATCH path = (concept)-[:IS_A*]->(node)
  RETURN "ICD, " + length(path) + " up" AS place, node, length(path) AS depth, null AS stays
  UNION ALL
  MATCH (concept)-[link:IN_GROUP]->(node) WHERE NOT node.scheme IN ["categories", "chapters"]
  RETURN node.scheme + CASE WHEN link.default THEN "" ELSE ", also" END AS place, node, 99 AS depth, null AS stays
}
RETURN place, node.system AS system, node.code AS code, node.name AS name, stays
ORDER BY concept.id, depth, place, code
