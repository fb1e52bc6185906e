use super::*;

/// Writes the headers of a 32-bit program at `relative` in the home.
fn create_program(home: &Home, relative: &str) -> PathBuf {
    let (program, mut headers) = (home.path().join(relative), [0; 512]);
    for (offset, bytes) in [(0, &b"MZ"[..]), (60, &[64]), (64, b"PE\0\0\x4c\x01"), (180, &[16])] {
        headers[offset..][..bytes.len()].copy_from_slice(bytes);
    }
    fs::create_dir_all(program.parent().unwrap()).and(fs::write(&program, headers)).unwrap();
    program
}

fn pick_new_program(home: &Home, relative: &str) -> String {
    pick(home, &create_program(home, relative), None).unwrap().to_string()
}

fn write_profile(home: &Home, name: &str, fields: &str) {
    let text = format!("version = 1\nname = '{name}'\n{fields}\n");
    fs::create_dir_all(home.profiles()).unwrap();
    fs::write(home.profiles().join(format!("{name}.toml")), text).unwrap();
}

/// `NAME=DIRECTORY` for each game that has been found.
fn list_found_games(home: &Home) -> Vec<String> {
    let describe = |game: Profile| Some(format!("{}={}", game.name, file_name(&game.folder?)));
    Library::load(home).profiles.into_iter().filter_map(describe).collect()
}

fn get_error(home: &Home, name: &str) -> String {
    Library::load(home).get_profile(&name.parse().unwrap()).unwrap_err().to_string()
}

#[test]
fn a_program_keeps_its_name_while_others_are_added_and_deleted() {
    let (_directory, home) = Home::create_temporary();
    let names = ["b/game.exe", "a/GAME.exe", "b/game.exe"].map(|it| pick_new_program(&home, it));
    assert_eq!(names, ["game", "GAME-2", "game"]);

    fs::remove_file(home.path().join("b/game.exe")).unwrap();
    assert_eq!(pick_new_program(&home, "c/game.exe"), "game-3");
    assert_eq!(list_found_games(&home), ["GAME-2=a", "game-3=c"]);
    assert!(get_error(&home, "game").contains("b/game.exe"));

    create_program(&home, "b/game.exe");
    assert_eq!(list_found_games(&home), ["GAME-2=a", "game=b", "game-3=c"]);
}

#[test]
fn version_1_settings_keep_the_names_that_they_had() {
    for is_first_use_a_pick in [false, true] {
        let (_directory, home) = Home::create_temporary();
        let paths = ["z/lwwin.exe", "d/game.exe", "y/lwwin.exe", "c/game.exe", "b/game.exe"];
        let programs = paths.map(|path| create_program(&home, path));
        [&programs[0], &programs[4]].into_iter().for_each(|path| fs::remove_file(path).unwrap());
        let stored = serde_json::json!({ "version": 1, "game": "game-2", "programs": programs });
        fs::write(home.path().join("settings.json"), stored.to_string()).unwrap();
        if is_first_use_a_pick {
            assert_eq!(pick_new_program(&home, "a/game.exe"), "game-3");
            fs::remove_file(home.path().join("a/game.exe")).unwrap();
        }
        assert_eq!(list_found_games(&home), ["Liquid War=y", "game=c", "game-2=d"]);
        fs::remove_file(&programs[3]).unwrap();
        assert_eq!(list_found_games(&home), ["Liquid War=y", "game-2=d"]);
        assert!(home.settings().unwrap().programs.ends_with(&programs));
    }
}

#[test]
fn a_profile_follows_its_latest_pick_and_never_falls_back_to_another_copy() {
    let (_directory, home) = Home::create_temporary();
    let names = ["c/LWWIN.EXE", "d/lwwin.exe"].map(|path| pick_new_program(&home, path));
    assert_eq!(names, ["Liquid War"; 2]);
    assert_eq!(list_found_games(&home), ["Liquid War=d"]);
    fs::remove_file(home.path().join("d/lwwin.exe")).unwrap();
    assert_eq!(list_found_games(&home), [""; 0]);
    assert_eq!(pick_new_program(&home, "c/LWWIN.EXE"), "Liquid War");
    assert_eq!(list_found_games(&home), ["Liquid War=c"]);
}

#[test]
fn a_profile_with_a_directory_owns_only_the_program_in_it() {
    let (_directory, home) = Home::create_temporary();
    let fields = format!("folder = {:?}\nclient.program = 'game.exe'", home.path().join("a"));
    write_profile(&home, "Own", &fields);
    assert_eq!(["b/game.exe", "a/game.exe"].map(|it| pick_new_program(&home, it)), ["game", "Own"]);
}

#[test]
fn of_two_profiles_for_one_program_the_selected_one_is_kept() {
    let (_directory, home) = Home::create_temporary();
    write_profile(&home, "Doom II", "client.program = 'chocolate-doom.exe'");
    let (program, selected) = (create_program(&home, "chocolate-doom.exe"), "Doom II".parse().ok());
    assert_eq!(pick(&home, &program, selected.as_ref()).ok(), selected);
}

#[test]
fn an_invalid_profile_is_reported_in_place_of_any_other_game_of_its_name() {
    let (_directory, home) = Home::create_temporary();
    pick_new_program(&home, "a/racer.exe");
    for name in ["Racer", "Liquid War", "Unpicked"] {
        write_profile(&home, name, "client.program = racer.exe");
        assert!(get_error(&home, name).contains(".toml\", line 3: "), "{}", get_error(&home, name));
        assert!(Library::load(&home).is_configured(&name.parse().unwrap()));
    }
}

#[test]
fn a_library_reads_256_profiles_of_64_kib() {
    let (_directory, home) = Home::create_temporary();
    fs::create_dir(home.profiles()).unwrap();
    for (number, len) in (0..257).zip([65_536, 65_537].into_iter().chain([99; 255])) {
        let text = format!("version = 1\nname = 'g{number}'\nclient.program = 'g.exe'\n");
        let padded = " ".repeat(len - text.len()) + &text;
        fs::write(home.profiles().join(format!("{number:03}.toml")), padded).unwrap();
    }
    let Library { profiles, problems, .. } = Library::load(&home);
    assert_eq!((profiles.len() - SHIPPED.len(), problems.len()), (255, 2), "{problems:?}");
    assert!(problems[0].ends_with("001.toml\", a profile has at most 65536 bytes."));
    assert!(problems[1].ends_with("256.toml\", only 256 profiles are read."));
}

#[test]
fn the_latest_256_picks_are_remembered() {
    let (_directory, home) = Home::create_temporary();
    let old: Vec<_> = (0..256).map(|n| create_program(&home, &format!("{n}.exe"))).collect();
    home.change_settings(|settings| settings.programs = old.clone()).unwrap();
    let program = create_program(&home, "new.exe");
    pick(&home, &program, None).unwrap();
    let settings = home.settings().unwrap();
    assert_eq!(settings.programs, [&[program], &old[..255]].concat());
    assert_eq!(settings.game_programs.len(), 256);
}
