// A patient as a picture
// A patient's stays with their diagnoses and symptoms, which Browser draws as a graph.
// :param {patient: "10006", top: 40}
MATCH (patient:Patient {id: $patient})-[has:HAS_STAY]->(stay)-[link:HAS_DIAGNOSIS|HAS_SYMPTOM]->(concept)
RETURN patient, has, stay, link, concept
ORDER BY stay.position DESC, link.priority LIMIT toInteger($top)
