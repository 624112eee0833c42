//! UPPAAL's XML file, as templates whose labels are still text.

use crate::error::{Error, Fallible, Result, Site, Sources, Text, fail};
use crate::limits;
use crate::network::Haste;
use crate::settings::Options;
use foldhash::HashMap;
use roxmltree::{Node, ParsingOptions};
use xmlparser::{ElementEnd, Token};

pub struct Document {
    pub declarations: Vec<Text>,
    pub templates: Vec<Template>,
    pub system: Vec<Text>,
    pub site: Site,
    pub queries: Vec<(Text, Options)>,
    pub options: Options,
}

pub struct Template {
    pub name: String,
    pub site: Site,
    pub parameters: Text,
    pub declarations: Text,
    /// The locations, then the branchpoints.
    pub vertices: Vec<Vertex>,
    pub initial: usize,
    pub edges: Vec<Edge>,
}

pub struct Vertex {
    /// An unnamed one is called after its id.
    pub name: String,
    pub is_named: bool,
    pub is_branchpoint: bool,
    pub haste: Haste,
    pub invariant: Text,
    pub rate: Text,
    pub site: Site,
}

pub struct Edge {
    pub source: usize,
    pub target: usize,
    pub select: Text,
    pub guard: Text,
    pub sync: Text,
    pub update: Text,
    pub weight: Text,
}

pub fn read(xml: &str) -> Result<(Document, Sources)> {
    check_size(xml)?;
    // The parser reads the DOCTYPE's own text, and never what it points to.
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let tree = roxmltree::Document::parse_with_options(xml, options).map_err(malformed)?;
    let mut reader = Reader(Sources::new(xml));
    match reader.document(tree.root_element()) {
        Ok(document) => Ok((document, reader.0)),
        Err(fault) => Err(reader.0.explain(fault)),
    }
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("it is not well-formed XML: {cause}"))
}

/// The tree's parser recurses, so depth is measured first by one that does not.
fn check_size(xml: &str) -> Result<()> {
    if xml.len() > limits::FILE_BYTES {
        return Err(Error::new(format!(
            "it is over the limit of {} MiB",
            limits::FILE_BYTES >> 20
        )));
    }
    let mut depth = 0;
    for token in xmlparser::Tokenizer::from(xml) {
        match token.map_err(malformed)? {
            Token::ElementEnd { end: ElementEnd::Open, .. } => depth += 1,
            Token::ElementEnd { end: ElementEnd::Close(..), .. } => depth -= 1,
            Token::EntityDeclaration { .. } => {
                return Err(Error::new("it declares XML entities, which UPPAAL's files never do"));
            }
            _ => {}
        }
        if depth > limits::STRUCTURE_DEPTH as isize {
            let limit = limits::STRUCTURE_DEPTH;
            return Err(Error::new(format!("its elements nest deeper than the limit of {limit}")));
        }
    }
    Ok(())
}

fn children<'a>(parent: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(move |child| child.has_tag_name(tag))
}

/// An XML comment may cut an element's text in two.
fn content(element: Node) -> String {
    element.children().filter(Node::is_text).filter_map(|part| part.text()).collect()
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

struct Reader(Sources);

impl Reader {
    fn document(&mut self, root: Node) -> Fallible<Document> {
        if !root.has_tag_name("nta") {
            let tag = root.tag_name().name();
            fail!(
                self.site("the file", root),
                "it is no UPPAAL model: its root is <{tag}>, not <nta>"
            );
        }
        let mut all = |tag, label| -> Vec<Text> {
            children(root, tag).map(|element| self.text(label, element)).collect()
        };
        let declarations = all("declaration", "the global declarations");
        let mut system = all("instantiation", "the instantiations");
        system.extend(all("system", "the system declarations"));
        let templates = children(root, "template").map(|element| self.template(element));
        let templates = templates.collect::<Fallible<_>>()?;
        let (mut queries, mut options) = (Vec::new(), Options::default());
        for list in children(root, "queries") {
            options = self.options(list)?;
            for query in children(list, "query") {
                let own = self.options(query)?;
                let formulas = children(query, "formula");
                queries
                    .extend(formulas.map(|formula| (self.text("the query", formula), own.clone())));
            }
        }
        let site = self.site("the file", root);
        Ok(Document { declarations, templates, system, site, queries, options })
    }

    fn options(&mut self, parent: Node) -> Fallible<Options> {
        let mut options = Options::default();
        for element in children(parent, "option") {
            let [key, value] = ["key", "value"].map(|name| element.attribute(name).unwrap_or(""));
            let option = match key {
                "--alpha" => &mut options.alpha,
                "--epsilon" => &mut options.epsilon,
                "--beta" => &mut options.beta,
                "--ldelta" => &mut options.lower_delta,
                "--udelta" => &mut options.upper_delta,
                "--discretization" => &mut options.discretization,
                _ => {
                    options.unused.push(key.to_owned());
                    continue;
                }
            };
            match value.trim().parse() {
                Ok(number) => *option = Some(number),
                Err(_) => fail!(self.site("the options", element), "`{key}` is not a number"),
            }
        }
        Ok(options)
    }

    fn template(&mut self, element: Node) -> Fallible<Template> {
        let Some(name) = self.name("a template", element)? else {
            fail!(self.site("a template", element), "the template has no name");
        };
        let title = format!("template `{name}`");
        let site = self.site(&title, element);
        let [parameters, declarations] = ["parameter", "declaration"].map(|tag| {
            let text = |child| self.text(&format!("{title}, {tag}s"), child);
            children(element, tag).next().map(text).unwrap_or_default()
        });

        let (mut vertices, mut ids) = (Vec::new(), HashMap::default());
        for vertex in children(element, "location").chain(children(element, "branchpoint")) {
            let id = vertex.attribute("id").unwrap_or_default();
            if ids.insert(id, vertices.len()).is_some() {
                fail!(self.site(&title, vertex), "two locations have the id `{id}`");
            }
            vertices.push(self.vertex(&title, id, vertex)?);
        }
        let find = |reader: &mut Self, parent, tag| {
            let id = children(parent, tag).next().and_then(|child| child.attribute("ref"));
            match id.and_then(|id| ids.get(id)) {
                Some(&index) => Ok(index),
                None => {
                    fail!(reader.site(&title, parent), "its <{tag}> is missing, or no location")
                }
            }
        };
        let initial = find(self, element, "init")?;
        if vertices[initial].is_branchpoint {
            fail!(site, "the initial location is a branchpoint");
        }

        let mut edges = Vec::new();
        for edge in children(element, "transition") {
            let (source, target) = (find(self, edge, "source")?, find(self, edge, "target")?);
            let name = format!("{:.60} -> {:.60}", vertices[source].name, vertices[target].name);
            let site = self.site(&format!("{title}, edge {name}"), edge);
            let mut label =
                |kind, noun| self.label((edge, site), kind, &format!("{title}, {noun} of {name}"));
            edges.push(Edge {
                source,
                target,
                select: label("select", "select")?,
                guard: label("guard", "guard")?,
                sync: label("synchronisation", "synchronisation")?,
                update: label("assignment", "update")?,
                weight: label("probability", "probability")?,
            });
        }
        Ok(Template { name, site, parameters, declarations, vertices, initial, edges })
    }

    fn vertex(&mut self, title: &str, id: &str, element: Node) -> Fallible<Vertex> {
        let name = self.name(title, element)?;
        let is_named = name.is_some();
        let name = name.unwrap_or_else(|| {
            std::iter::once('_').chain(id.chars().filter(|&c| is_word(c)).take(40)).collect()
        });
        let site = self.site(&format!("{title}, location {name}"), element);
        let has = |tag| children(element, tag).next().is_some();
        Ok(Vertex {
            is_named,
            is_branchpoint: element.has_tag_name("branchpoint"),
            haste: match (has("committed"), has("urgent")) {
                (true, _) => Haste::Committed,
                (_, true) => Haste::Urgent,
                _ => Haste::None,
            },
            invariant: self.label(
                (element, site),
                "invariant",
                &format!("{title}, invariant of {name}"),
            )?,
            rate: self.label(
                (element, site),
                "exponentialrate",
                &format!("{title}, rate of {name}"),
            )?,
            site,
            name,
        })
    }

    fn name(&mut self, title: &str, parent: Node) -> Fallible<Option<String>> {
        let Some(element) = children(parent, "name").next() else { return Ok(None) };
        let name = content(element).trim().to_owned();
        let is_valid = name.chars().all(|c| is_word(c) || "$#".contains(c));
        if !is_valid || name.len() > limits::NAME_BYTES {
            let limit = limits::NAME_BYTES;
            fail!(
                self.text(title, element).site,
                "a name is at most {limit} letters, digits and `_`"
            );
        }
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    /// A missing label is an empty one, at its parent.
    fn label(&mut self, (parent, site): (Node, Site), kind: &str, title: &str) -> Fallible<Text> {
        let mut labels = children(parent, "label").filter(|label| {
            label.attribute("kind") == Some(kind) && !content(*label).trim().is_empty()
        });
        match (labels.next(), labels.next()) {
            (_, Some(second)) => fail!(self.text(title, second).site, "the label is given twice"),
            (Some(label), None) => Ok(self.text(title, label)),
            (None, _) => Ok(Text { site, ..Text::default() }),
        }
    }

    fn text(&mut self, title: &str, element: Node) -> Text {
        let start = element.first_child().unwrap_or(element).range().start;
        self.0.add(title, &content(element), Some(start))
    }

    fn site(&mut self, title: &str, element: Node) -> Site {
        self.0.add(title, "", Some(element.range().start)).site
    }
}
