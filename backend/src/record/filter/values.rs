//! A record's bytes as CEL values.

use std::borrow::Cow;
use std::collections::HashMap;

use cel::common::types::{
    CelBool, CelBytes, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt,
};
use cel::common::value::Val;
use jiter::{Jiter, Peek};

use crate::record::Header;

/// The parser's own limit for the parts that it skips.
const DEPTH_MAX: u8 = 200;

pub type Boxed<'a> = Box<dyn Val + 'a>;

/// Null, text, or else bytes.
fn plain(bytes: Option<&[u8]>) -> Boxed<'_> {
    match bytes.map(|bytes| (bytes, std::str::from_utf8(bytes))) {
        None => Box::new(CelNull),
        Some((_, Ok(text))) => Box::new(CelString::from(text)),
        Some((bytes, Err(_))) => Box::new(CelBytes::from(bytes)),
    }
}

/// Only an object is taken for JSON, so that the key `997` is the text that it looks like.
pub fn key(bytes: Option<&[u8]>) -> Boxed<'_> {
    bytes
        .filter(|bytes| bytes.starts_with(b"{"))
        .and_then(|json| parse(json, None))
        .unwrap_or_else(|| plain(bytes))
}

/// Of an object, only `members` are built, if they are given.
pub fn value<'a>(bytes: Option<&'a [u8]>, members: Option<&[String]>) -> Boxed<'a> {
    bytes.and_then(|json| parse(json, members)).unwrap_or_else(|| plain(bytes))
}

pub fn is_json(bytes: &[u8]) -> bool {
    parse(bytes, Some(&[])).is_some()
}

/// Of a repeated name the last counts, as in Java's `lastHeader`.
pub fn headers<'a>(headers: impl Iterator<Item = Header<'a>>) -> Boxed<'a> {
    let entry = |header: Header<'a>| {
        let name = match String::from_utf8_lossy(header.name) {
            Cow::Borrowed(name) => CelMapKey::from(name),
            Cow::Owned(name) => CelMapKey::from(name),
        };
        (name, plain(header.value))
    };
    Box::new(CelMap::from(headers.map(entry).collect::<HashMap<_, _>>()))
}

fn parse(json: &[u8], members: Option<&[String]>) -> Option<Boxed<'static>> {
    let mut jiter = Jiter::new(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json));
    // Only a tombstone is null. These four letters stay text.
    let peek = jiter.peek().ok().filter(|&peek| peek != Peek::Null)?;
    build(&mut jiter, peek, members, DEPTH_MAX).filter(|_| jiter.finish().is_ok())
}

fn build(jiter: &mut Jiter<'_>, peek: Peek, members: Option<&[String]>, depth: u8) -> Option<Boxed<'static>> {
    let depth = depth.checked_sub(1)?;
    Some(match peek {
        Peek::Null => jiter.known_null().map(|()| Box::new(CelNull)).ok()?,
        Peek::True | Peek::False => Box::new(CelBool::from(jiter.known_bool(peek).ok()?)),
        Peek::String => Box::new(CelString::from(jiter.known_str().ok()?.to_owned())),
        Peek::Array => {
            let (mut items, mut next) = (Vec::new(), jiter.known_array().ok()?);
            while let Some(peek) = next {
                items.push(build(jiter, peek, None, depth)?);
                next = jiter.array_step().ok()?;
            }
            Box::new(CelList::from(items))
        }
        Peek::Object => {
            let (mut map, mut next) = (HashMap::new(), jiter.known_object().ok()?);
            while let Some(name) = next {
                if members.is_none_or(|members| members.iter().any(|member| member == name)) {
                    let (name, peek) = (CelMapKey::from(name.to_owned()), jiter.peek().ok()?);
                    map.insert(name, build(jiter, peek, None, depth)?);
                } else {
                    jiter.next_skip().ok()?;
                }
                next = jiter.next_key().ok()?;
            }
            Box::new(CelMap::from(map))
        }
        _ => {
            // Whole numbers stay whole, so that two long ids are never taken for one.
            let digits = std::str::from_utf8(jiter.next_number_bytes().ok()?).ok()?;
            match (digits.parse::<i64>(), digits.parse::<u64>()) {
                (Ok(whole), _) => Box::new(CelInt::from(whole)),
                (_, Ok(whole)) => Box::new(CelUInt::from(whole)),
                _ => Box::new(CelDouble::from(digits.parse::<f64>().ok()?)),
            }
        }
    })
}
