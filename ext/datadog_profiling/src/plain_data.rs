//! Carries hashes, arrays, strings and numbers between Ruby and serde types.
//!
//! Going through JSON text would load Ruby's `json` gem, and under RUBYOPT that would pick its version before Bundler.

use magnus::r_hash::ForEach;
use magnus::value::ReprValue;
use magnus::{Error, Float, Integer, IntoValue, RArray, RHash, RString, Ruby, Symbol, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

/// Symbols count as strings, and bytes that are not UTF-8 are converted lossily.
pub fn from_ruby<T: DeserializeOwned>(ruby: &Ruby, value: Value) -> Result<T, Error> {
    serde_json::from_value(to_json(ruby, value)?)
        .map_err(|error| Error::new(ruby.exception_arg_error(), error.to_string()))
}

/// Hash keys become symbols.
pub fn to_ruby(ruby: &Ruby, data: &impl Serialize) -> Result<Value, Error> {
    let json = serde_json::to_value(data).map_err(|error| Error::new(ruby.exception_arg_error(), error.to_string()))?;
    from_json(ruby, &json)
}

pub fn text(string: RString) -> String {
    // SAFETY: the bytes are copied before any Ruby code can run.
    String::from_utf8_lossy(unsafe { string.as_slice() }).into_owned()
}

fn to_json(ruby: &Ruby, value: Value) -> Result<Json, Error> {
    Ok(if value.is_nil() {
        Json::Null
    } else if let Some(string) = RString::from_value(value) {
        text(string).into()
    } else if let Some(symbol) = Symbol::from_value(value) {
        symbol.name()?.into()
    } else if let Some(integer) = Integer::from_value(value) {
        integer.to_i64()?.into()
    } else if let Some(float) = Float::from_value(value) {
        float.to_f64().into()
    } else if let Some(array) = RArray::from_value(value) {
        array.into_iter().map(|item| to_json(ruby, item)).collect::<Result<_, _>>()?
    } else if let Some(hash) = RHash::from_value(value) {
        let mut map = serde_json::Map::new();
        hash.foreach(|key: Value, item: Value| {
            map.insert(text(key.to_r_string()?), to_json(ruby, item)?);
            Ok(ForEach::Continue)
        })?;
        map.into()
    } else if value.is_kind_of(ruby.class_true_class()) || !value.to_bool() {
        value.to_bool().into()
    } else {
        return Err(Error::new(ruby.exception_type_error(), format!("{} is not plain data", value.inspect())));
    })
}

fn from_json(ruby: &Ruby, json: &Json) -> Result<Value, Error> {
    Ok(match json {
        Json::Null => ruby.qnil().as_value(),
        Json::Bool(flag) => flag.into_value_with(ruby),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(signed), _) => signed.into_value_with(ruby),
            (_, Some(unsigned)) => unsigned.into_value_with(ruby),
            _ => number.as_f64().into_value_with(ruby),
        },
        Json::String(string) => ruby.str_new(string).as_value(),
        Json::Array(items) => ruby.ary_try_from_iter(items.iter().map(|item| from_json(ruby, item)))?.as_value(),
        Json::Object(map) => {
            let hash = ruby.hash_new();
            for (key, item) in map {
                hash.aset(ruby.to_symbol(key), from_json(ruby, item)?)?;
            }
            hash.as_value()
        }
    })
}
