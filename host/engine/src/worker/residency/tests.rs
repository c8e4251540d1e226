use super::*;

/// Keys that are loaded in this order, with these sizes.
fn loaded<const N: usize>(residency: &KeyResidency, sizes: [u64; N]) -> [Arc<Key>; N] {
    sizes.map(|bytes| {
        let key = crate::trial::tiny_key();
        residency.loaded(&key, LoadReport { bytes, ..LoadReport::default() });
        key
    })
}

/// A key that is not loaded, with this many times the points of the others.
fn wanted(other: &Key, times: u64) -> WantedKey {
    WantedKey { id: u64::MAX, point_bytes: times * other.point_bytes() }
}

#[test]
fn the_least_recently_used_key_is_evicted_first_and_one_in_use_last() {
    let residency = KeyResidency::default();
    let [a, b, c] = loaded(&residency, [1, 2, 4]);
    let next = |wanted| residency.next_to_evict(wanted, KeyBudget::UNLIMITED);
    let _in_use = residency.lease(a.id, Priority::Normal);
    drop([&c, &b].map(|key| residency.lease(key.id, Priority::Normal)));
    assert_eq!(next(wanted(&a, 1)), Some(c.id));
    assert!(
        residency.evict(c.id, None, || Ok(())).unwrap() && residency.lease(c.id, Priority::Normal).is_none()
    );
    assert_eq!((residency.loaded_bytes(), residency.expected_bytes(WantedKey::of(&c))), (3, 4));
    assert_eq!([wanted(&a, 1), WantedKey::of(&b)].map(next), [Some(b.id), Some(a.id)]);
}

#[test]
fn small_keys_outlast_the_others_while_they_fit_a_fifth_of_the_budget_and_are_remembered_if_evicted() {
    let residency = KeyResidency::default();
    let [old, recent, bulky] = loaded(&residency, [15, 10, 70]);
    let large = wanted(&old, SMALL_KEY_RATIO);
    let evict_next = |()| {
        let next = residency.next_to_evict(large, KeyBudget::exactly(100)).unwrap();
        residency.evict(next, Some(large), || Ok(())).map(|_| next).unwrap()
    };
    assert_eq!([(); 3].map(evict_next), [old.id, bulky.id, recent.id]);
    assert!(
        residency.small_keys_evicted_by(large).iter().map(|key| key.id).eq([bulky.id, recent.id, old.id])
    );
}

#[test]
fn only_a_small_key_counts_as_having_made_room_for_one_that_has_yet_to_load() {
    let residency = KeyResidency::default();
    let keys = loaded(&residency, [1; 3]);
    let loaded_rival = WantedKey { id: keys[2].id, ..wanted(&keys[0], SMALL_KEY_RATIO) };
    let after_eviction_by = |rival| {
        residency.loaded(&keys[0], LoadReport::default());
        residency.evict(keys[0].id, rival, || Ok(())).unwrap();
        residency.made_room_for_a_pending_key(keys[0].id)
    };
    let rivals =
        [Some(wanted(&keys[1], SMALL_KEY_RATIO)), Some(wanted(&keys[1], 1)), Some(loaded_rival), None];
    assert_eq!(rivals.map(after_eviction_by), [true, false, false, false]);
}

#[test]
fn a_key_in_use_stays_if_its_eviction_gives_way() {
    let residency = KeyResidency::default();
    let [key] = loaded(&residency, [1]);
    let (_in_use, has_waited) = (residency.lease(key.id, Priority::Normal), std::cell::Cell::new(false));
    let check = || if has_waited.replace(true) { Err(Fault::giving_way()) } else { Ok(()) };
    assert!(residency.evict(key.id, None, check).is_err() && residency.holds(key.id));
}

#[test]
fn a_key_is_abandoned_once_its_owner_drops_it() {
    let residency = KeyResidency::default();
    let [kept, dropped] = loaded(&residency, [1, 1]);
    let id = dropped.id;
    assert!(!residency.has_abandoned());
    drop(dropped);
    assert!(residency.take_abandoned() == [id] && residency.holds(kept.id) && !residency.holds(id));
}
