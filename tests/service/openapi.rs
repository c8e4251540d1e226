//! Holds every reply in these tests to the OpenAPI document, which may leave no field out.

use crate::http::Reply;
use crate::rig::Service;
use crate::scene::honest;
use serde_json::Value;
use std::sync::LazyLock;

static DOCUMENT: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../host/service/openapi.json")).unwrap());

fn resolve(value: &Value) -> &Value {
    value["$ref"].as_str().map_or(value, |pointer| DOCUMENT.pointer(&pointer[1..]).unwrap())
}

fn has_type(value: &Value, name: &Value) -> bool {
    match name.as_str().unwrap() {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        _ => value.is_object(),
    }
}

fn mismatch(value: &Value, schema: &Value) -> Option<String> {
    let schema = resolve(schema);
    let list =
        |name: &str| schema[name].as_array().map_or(std::slice::from_ref(&schema[name]), Vec::as_slice);
    if schema.get("oneOf").is_some() {
        return list("oneOf").iter().map(|one| mismatch(value, one)).collect::<Option<String>>();
    }
    if !list("type").iter().any(|name| has_type(value, name))
        || schema.get("enum").is_some() && !list("enum").contains(value)
    {
        return Some(format!("{value} does not fit {schema}"));
    }
    match (value, schema.get("properties")) {
        (Value::Array(items), _) => items.iter().find_map(|item| mismatch(item, &schema["items"])),
        (Value::Object(fields), Some(known)) => {
            let missing = list("required").iter().find(|name| !fields.contains_key(name.as_str().unwrap()));
            missing.map(|name| format!("{name} is missing")).or_else(|| {
                fields.iter().find_map(|(name, field)| match known.get(name) {
                    Some(schema) => mismatch(field, schema),
                    None => Some(format!("{name} is not described")),
                })
            })
        }
        _ => None,
    }
}

#[track_caller]
pub fn check(line: &str, reply: &Reply) {
    let (method, path) = line.split('?').next().unwrap().split_once(' ').unwrap();
    let fits = |template: &str| {
        template.split('/').count() == path.split('/').count()
            && template
                .split('/')
                .zip(path.split('/'))
                .all(|(want, has)| want == has || want.starts_with('{'))
    };
    let route = DOCUMENT["paths"].as_object().unwrap().iter().find(|(template, _)| fits(template));
    let Some(operation) = route.and_then(|(_, route)| route.get(method.to_lowercase())) else {
        return assert!(reply.status >= 400 || !path.starts_with("/v1"), "{line} is not described");
    };
    let responses = &operation["responses"];
    let response = responses.get(reply.status.to_string()).unwrap_or_else(|| {
        assert!([400, 401, 403, 429].contains(&reply.status), "{line}: {reply:?} is not described");
        &responses["default"]
    });
    if let Some(json) = resolve(response)["content"].get("application/json") {
        assert_eq!(mismatch(&reply.json(), &json["schema"]), None, "{line}");
    }
}

#[test]
fn the_service_gives_out_the_document_and_has_each_of_its_routes() {
    let service = Service::start(&honest("cpu"));
    assert_eq!(service.get("/openapi.json"), *DOCUMENT);
    let id = service.prove("")["id"].as_str().unwrap().to_owned();
    for (template, route) in DOCUMENT["paths"].as_object().unwrap() {
        for method in route.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let line = format!("{method} {}", template.replace("{id}", &id).replace("{name}", "k"));
            let needs_body = route[method.to_lowercase()].get("requestBody").is_some();
            assert_eq!(service.call(&line).status, if needs_body { 400 } else { 200 }, "{line}");
        }
    }
}
