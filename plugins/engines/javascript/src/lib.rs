//! QuickJS as a component. It only carries calls: what a script's kind means is in the host's prelude.
#![expect(unsafe_code, reason = "the bindings and the clock are exported by name")]
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only a component exports it"))]

use std::cell::{Cell, RefCell};

use rquickjs::context::EvalOptions;
use rquickjs::{
    CatchResultExt, CaughtError, Coerced, Context, Ctx, FromJs, Function, Object, Persistent,
    Runtime, TypedArray, Value,
};

use self::bindings::{Exception, Guest, is_overdue, write};

mod bindings {
    #![allow(missing_docs, unreachable_pub, clippy::all, clippy::undocumented_unsafe_blocks)]
    wit_bindgen::generate!({ path: "../../../host/bundles/script/engine.wit" });
}

/// Deeper calls throw, well before they would overflow the sandbox's own stack.
const STACK: usize = 64 << 10;

thread_local! {
    /// The script's context, and the functions that the prelude gave.
    static LOADED: RefCell<Option<(Persistent<Object<'static>>, Context)>> = const { RefCell::new(None) };
    static NOW: Cell<i64> = const { Cell::new(0) };
}

/// The only clock that QuickJS has here.
// SAFETY: nothing else defines this name, and its type is the one that QuickJS declares.
#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    NOW.get() as f64
}

/// Does `work` in `context`, and puts what it throws into words.
fn within<T>(
    context: &Context,
    work: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<T>,
) -> Result<T, Exception> {
    context.with(|js| {
        work(&js).catch(&js).map_err(|error| {
            let text =
                |value| Coerced::<String>::from_js(&js, value).map(|it| it.0).unwrap_or_default();
            let (stack, message) = match error {
                CaughtError::Exception(error) => (error.stack(), text(error.into_value())),
                CaughtError::Value(value) => (None, text(value)),
                CaughtError::Error(error) => (None, error.to_string()),
            };
            Exception { message, stack: stack.unwrap_or_default() }
        })
    })
}

fn evaluate<'js>(js: &Ctx<'js>, file: &str, source: String) -> rquickjs::Result<Value<'js>> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(file.to_owned()));
    js.eval_with_options(source, options)
}

fn new_context(memory: usize) -> Context {
    let runtime = Runtime::new().expect("the sandbox traps before memory runs out");
    runtime.set_memory_limit(memory);
    runtime.set_max_stack_size(STACK);
    runtime.set_interrupt_handler(Some(Box::new(is_overdue)));
    Context::full(&runtime).expect("the least limit has room for a context")
}

struct Engine;

impl Guest for Engine {
    fn check(file: String, source: String) -> Result<(), Exception> {
        // All of it is parsed before its first statement, which ends it.
        let outcome = within(&new_context(0), |js| {
            evaluate(js, &file, format!("throw 0;{source}")).map(drop)
        });
        outcome.or_else(|error| if error.stack.is_empty() { Ok(()) } else { Err(error) })
    }

    fn load(prelude: String, file: String, script: String, memory: u32) -> Result<(), Exception> {
        let context = new_context(memory as usize);
        let functions = within(&context, |js| {
            let write = Function::new(js.clone(), |level: u8, text: String| write(level, &text))?;
            let prelude = Function::from_value(evaluate(js, "<prelude>", prelude)?)?;
            let functions: Object<'_> = prelude.call((write, evaluate(js, &file, script)?))?;
            Ok(Persistent::save(js, functions))
        })?;
        LOADED.set(Some((functions, context)));
        Ok(())
    }

    fn call(
        name: String,
        entry: u32,
        now: i64,
        text: String,
        bytes: Option<Vec<u8>>,
    ) -> Result<String, Exception> {
        NOW.set(now);
        LOADED.with_borrow(|loaded| {
            let (functions, context) = loaded.as_ref().expect("the host calls `load` first");
            within(context, |js| {
                let function: Function<'_> = functions.clone().restore(js)?.get(name)?;
                let bytes =
                    bytes.map(|bytes| TypedArray::new_copy(js.clone(), bytes)).transpose()?;
                function.call((entry, text, bytes))
            })
        })
    }
}

#[cfg(target_arch = "wasm32")]
bindings::export!(Engine with_types_in bindings);
