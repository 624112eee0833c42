//! Which factors lie in which bucket, as linked lists, so that a move allocates nothing.

const NONE: u32 = u32::MAX;

#[derive(Debug)]
pub struct Lists {
    /// Each bucket's first factor.
    heads: Vec<u32>,
    /// Each factor's bucket.
    homes: Vec<u32>,
    /// The factors before and after each.
    links: Vec<[u32; 2]>,
    /// A bit for each bucket that has gained or lost a factor.
    changed: Vec<u64>,
}

impl Lists {
    pub fn new(buckets: usize, factors: usize) -> Self {
        Self {
            heads: vec![NONE; buckets],
            homes: vec![NONE; factors],
            links: vec![[NONE; 2]; factors],
            changed: vec![0; buckets.div_ceil(64)],
        }
    }

    pub fn clear(&mut self) {
        self.heads.fill(NONE);
        self.homes.fill(NONE);
        self.changed.fill(0);
    }

    pub fn factors(&self, bucket: u32) -> impl Iterator<Item = u32> + Clone {
        let mut next = self.heads[bucket as usize];
        std::iter::from_fn(move || {
            let [_, after] = *self.links.get(next as usize)?;
            Some(std::mem::replace(&mut next, after))
        })
    }

    /// Puts a factor that is in no bucket into one.
    pub fn insert(&mut self, factor: u32, bucket: u32) {
        let after = std::mem::replace(&mut self.heads[bucket as usize], factor);
        if let Some([before, _]) = self.links.get_mut(after as usize) {
            *before = factor;
        }
        self.links[factor as usize] = [NONE, after];
        self.homes[factor as usize] = bucket;
        self.mark(bucket);
    }

    /// Takes a factor out of its bucket, if it is in one.
    pub fn remove(&mut self, factor: u32) {
        let bucket = std::mem::replace(&mut self.homes[factor as usize], NONE);
        if bucket == NONE {
            return;
        }
        let [before, after] = self.links[factor as usize];
        match self.links.get_mut(before as usize) {
            Some(link) => link[1] = after,
            None => self.heads[bucket as usize] = after,
        }
        if let Some(link) = self.links.get_mut(after as usize) {
            link[0] = before;
        }
        self.mark(bucket);
    }

    /// Notes that a bucket must be done again.
    pub fn mark(&mut self, bucket: u32) {
        self.changed[bucket as usize / 64] |= 1 << (bucket % 64);
    }

    /// The first bucket that has changed, given that none before `from` has.
    pub fn take_changed(&mut self, from: u32) -> Option<u32> {
        let mut words = self.changed.iter_mut().enumerate().skip(from as usize / 64);
        let (at, word) = words.find(|(_, word)| **word != 0)?;
        let bucket = at as u32 * 64 + word.trailing_zeros();
        *word &= *word - 1;
        Some(bucket)
    }
}
