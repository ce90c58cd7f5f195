//! Bounds the memory of parsed objects. JSON of many tiny values takes eighty times its size once
//! it is parsed, so a limit on bytes is not enough.

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout_at},
};

use super::{answer::Refusal, review::Review};

/// All in KiB.
const OBJECT_LIMIT: u32 = 32 * 1024;
const POOL: u32 = 64 * 1024;
const HEAVY: u32 = 1024;
/// Text shorter than this cannot be heavy, so it is not scanned.
const SHORT: usize = 8 * 1024;

/// Heavy reviews have a pool of their own, so that ordinary ones never queue behind them.
pub struct Budget {
    light: Semaphore,
    heavy: Semaphore,
}

/// An estimate of the KiB that `json` takes once it is parsed.
fn weight(json: &str) -> u32 {
    // The state is: inside a string, and after a backslash there.
    let cost = |(quoted, escaped): &mut (bool, bool), byte: u8| {
        *quoted ^= byte == b'"' && !*escaped;
        *escaped = byte == b'\\' && !*escaped;
        Some(match byte {
            b'{' if !*quoted => 700,
            b'[' if !*quoted => 150,
            b',' if !*quoted => 40,
            _ => 1,
        })
    };
    let bytes =
        if json.len() < SHORT { json.len() * 16 } else { json.bytes().scan((false, false), cost).sum() };
    u32::try_from(bytes / 1024 + 1).unwrap_or(u32::MAX)
}

impl Budget {
    pub fn new() -> Self {
        Self { light: Semaphore::new(POOL as usize), heavy: Semaphore::new(POOL as usize) }
    }

    /// `waits_for_api`: the objects stay parsed while Trellis waits for the API server, so they need a share.
    pub async fn reserve(
        &self,
        review: &Review<'_>,
        waits_for_api: bool,
        deadline: Instant,
    ) -> Result<Option<SemaphorePermit<'_>>, Refusal> {
        let new = weight(review.object());
        if new > OBJECT_LIMIT {
            let message = "the object has too many values: Trellis reads about 40,000 objects or 800,000 list entries in one";
            return Err(Refusal::too_large(message.into()));
        } else if !waits_for_api {
            return Ok(None);
        }
        // A stored object is never refused for its weight, or it could not be mended.
        let both = new.saturating_add(review.old().map_or(0, weight)).min(POOL);
        let pool = if both > HEAVY { &self.heavy } else { &self.light };
        match timeout_at(deadline, pool.acquire_many(both)).await {
            Ok(Ok(share)) => Ok(Some(share)),
            _ => Err(Refusal::too_many("Trellis is busy with other objects. Try again shortly".into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn review_of(entries: usize) -> String {
        format!(r#"{{"request":{{"uid":"u","object":[{}0]}}}}"#, r#"{"a":0},"#.repeat(entries))
    }

    #[tokio::test]
    async fn heavy_reviews_are_refused_or_wait_while_light_ones_pass() {
        let (budget, bodies) = (Budget::new(), [60_000, 40_000, 10].map(review_of));
        let [too_heavy, heavy, light] = bodies.each_ref().map(|body| Review::parse(body.as_bytes()).unwrap());
        let reserve =
            async |review| budget.reserve(review, true, Instant::now()).await.map_err(|refusal| refusal.code);
        assert_eq!(reserve(&too_heavy).await.err(), Some(413));
        let held = [reserve(&heavy).await.unwrap(), reserve(&heavy).await.unwrap()];
        assert_eq!(reserve(&heavy).await.err(), Some(429));
        assert!(reserve(&light).await.is_ok());
        assert!(
            weight(&format!(r#"["\"{}"]"#, "{".repeat(100_000))) < HEAVY,
            "brackets in a string are text"
        );
        drop(held);
        assert!(reserve(&heavy).await.is_ok());
    }
}
