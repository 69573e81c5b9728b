//! The dtype of a result, and what an empty bin holds, on every device.

use super::{Files, devices, load};

fn bytes() -> Files {
    let files = Files::new();
    files.save("i", "<i4", &[0, 0, 1]);
    files.save("v", "|u1", &[200_u8, 101, 7]);
    files
}

#[test]
fn integers_and_bool_widen_as_in_numpy() {
    for device in devices() {
        let files = bytes();
        let flags = |reduce: &str| format!("--device {device} --bins 3 --reduce {reduce}");
        for sum in ["sum", "sum --exact", "sum --plan"] {
            assert_eq!(
                files.result(&flags(sum)),
                ("'<u8' [3]".into(), vec![301_u64, 7, 0])
            );
        }
        assert_eq!(
            files.result(&flags("prod")),
            ("'<u8' [3]".into(), vec![20_200_u64, 7, 1])
        );
        assert_eq!(
            files.result(&flags("mean")),
            ("'<f8' [3]".into(), vec![150.5, 7.0, 0.0])
        );
        assert_eq!(
            files.result(&flags("max")),
            ("'|u1' [3]".into(), vec![200_u8, 7, 0])
        );

        files.save("v", "|i1", &[-100_i8, -100, 7]);
        assert_eq!(
            files.result(&flags("sum")),
            ("'<i8' [3]".into(), vec![-200_i64, 7, 0])
        );

        files.save("v", "|b1", &[1_u8, 0, 1]);
        assert_eq!(
            files.result(&flags("sum")),
            ("'<i8' [3]".into(), vec![1_i64, 1, 0])
        );
        assert_eq!(
            files.result(&flags("mean")),
            ("'<f8' [3]".into(), vec![0.5, 1.0, 0.0])
        );
        assert_eq!(
            files.result(&flags("min")),
            ("'|b1' [3]".into(), vec![0_u8, 1, 1])
        );
    }
}

#[test]
fn the_result_has_the_dtype_of_into() {
    for device in devices() {
        let files = bytes();
        let into = format!("--device {device} --into o");
        files.save("o", "<i2", &[-1_i16, 1]);
        assert_eq!(files.result(&into), ("'<i2' [2]".into(), vec![300_i16, 8]));
        files.save("o", "|u1", &[0_u8; 2]);
        let mean = format!("{into} --reduce mean --exclude-self");
        assert_eq!(files.result(&mean), ("'|u1' [2]".into(), vec![150_u8, 7]));

        // 1 and 2^-8, whose sum bfloat16 cannot hold.
        files.save("v", "<u2", &[0x3f80_u16, 0x3b80, 0x3f80]);
        let bf16 = format!("{into} --bf16");
        files.save("o", "<f4", &[0.0_f32; 2]);
        assert_eq!(
            files.result(&bf16),
            ("'<f4' [2]".into(), vec![1.003_906_3_f32, 1.0])
        );
        files.save("o", "<u2", &[0_u16, 0x3f80]);
        assert_eq!(
            files.result(&bf16),
            ("'<u2' [2]".into(), vec![0x3f80_u16, 0x4000])
        );
    }
}

#[test]
fn a_total_that_does_not_fit_leaves_the_file_as_it_was() {
    for device in devices() {
        let files = bytes();
        files.save("o", "|u1", &[1_u8, 2]);
        let output = files.scatter(&format!("--device {device} --into o"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && message.contains("does not fit u8"),
            "{message}"
        );
        assert_eq!(load::<u8>(&files.path("o")).1, [1, 2]);
    }
}
