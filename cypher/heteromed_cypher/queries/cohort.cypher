// The stays that have a concept
// Stays with this finding, treatment or diagnosis, or with any diagnosis of this ICD category or group.
// :param {concept: "428.0", top: 100}
MATCH (named:Concept|Category|Group) WHERE named.id = $concept OR toLower(trim($concept)) IN [toLower(named.code), toLower(named.name)]
MATCH (named)<-[:IS_A|IN_GROUP*0..]-(concept:Concept)
WITH DISTINCT concept
MATCH (concept)<--(stay:Stay)
WITH stay, collect(concept) AS concepts ORDER BY stay.id LIMIT toInteger($top)
MATCH (patient:Patient)-[:HAS_STAY]->(stay)
RETURN stay.id AS stay, patient.id AS patient, stay.split AS split, stay.start AS start,
  [concept IN concepts | concept.code + " " + concept.name] AS concepts
ORDER BY stay
